// An OpenID provider on loopback. It prints its issuer, and signs with a new key after POST /rotate.
const { generateKeyPairSync, randomUUID } = require("node:crypto");
const { createServer } = require("node:http");
const { pathToFileURL } = require("node:url");

const newKey = () => ({
  ...generateKeyPairSync("rsa", { modulusLength: 2048 }).privateKey.export({ format: "jwk" }),
  kid: randomUUID(),
});

const configuration = (keys) => ({
  jwks: { keys },
  clients: ["alice", "bob"].map((name) => ({
    client_id: name,
    client_secret: "password",
    token_endpoint_auth_method: "client_secret_post",
    grant_types: ["client_credentials"],
    response_types: [],
    redirect_uris: [],
  })),
  features: {
    devInteractions: { enabled: false },
    clientCredentials: { enabled: true },
    resourceIndicators: {
      enabled: true,
      getResourceServerInfo: (_, audience) => ({ audience, scope: "brief", accessTokenFormat: "jwt" }),
    },
  },
  extraTokenClaims: () => ({ org: "acme" }),
  ttl: { ClientCredentials: (_, token) => (token.scope === "brief" ? 1 : 3600) },
});

import(pathToFileURL(require.resolve("oidc-provider"))).then(({ default: Provider }) => {
  const keys = [];
  let issuer, provider;
  const rotate = () => {
    keys.unshift(newKey());
    provider = new Provider(issuer, configuration(keys)).callback();
  };
  const server = createServer((request, response) => {
    if (request.url !== "/rotate") return provider(request, response);
    rotate();
    response.end();
  });
  server.listen(0, "127.0.0.1", () => {
    issuer = `http://127.0.0.1:${server.address().port}`;
    rotate();
    console.log(`issuer ${issuer} ready`);
  });
});
