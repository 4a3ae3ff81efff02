package config_test

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"testing"

	"github.com/heddle/heddle/config"
	"github.com/heddle/heddle/internal/testkit/apitest"
	"github.com/heddle/heddle/internal/testkit/expect"
	pt "github.com/heddle/heddle/internal/testkit/providertest"
	_ "github.com/heddle/heddle/provider/cloud/awsauth"
	_ "github.com/heddle/heddle/provider/cloud/googleauth"
)

// withoutCloudVariables hides the machine's own credentials, and its metadata service.
func withoutCloudVariables(t *testing.T) {
	for name := range strings.FieldsSeq(`AWS_REGION AWS_DEFAULT_REGION AWS_PROFILE AWS_ACCESS_KEY_ID AWS_SECRET_ACCESS_KEY AWS_SESSION_TOKEN AWS_BEARER_TOKEN_BEDROCK
		AZURE_CLIENT_SECRET AZURE_OPENAI_API_KEY GOOGLE_API_KEY GOOGLE_APPLICATION_CREDENTIALS GOOGLE_CLOUD_PROJECT GOOGLE_CLOUD_LOCATION GOOGLE_CLOUD_REGION`) {
		t.Setenv(name, "")
	}
	t.Setenv("AWS_EC2_METADATA_DISABLED", "true")
	t.Setenv("AWS_CONFIG_FILE", filepath.Join(t.TempDir(), "none"))
	t.Setenv("AWS_SHARED_CREDENTIALS_FILE", "aws-credentials")
}

// serviceAccount returns a key file whose tokens come from a server of the test's.
func serviceAccount(t *testing.T) string {
	tokens := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, `{"access_token":"google-token","token_type":"Bearer","expires_in":3600}`)
	}))
	t.Cleanup(tokens.Close)
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	expect.NoError(t, err)
	file, err := json.Marshal(map[string]string{
		"type": "service_account", "client_email": "agent@p.example", "token_uri": tokens.URL,
		"private_key": string(pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(key)})),
	})
	expect.NoError(t, err)
	return string(file)
}

func TestCloudTakesAKeyOrItsOwnCredentials(t *testing.T) {
	const (
		awsKeys = "AWS_REGION=eu-west-1\nAWS_ACCESS_KEY_ID=FROMENV\nAWS_SECRET_ACCESS_KEY=secret\n"
		google  = "GOOGLE_APPLICATION_CREDENTIALS=account.json\nGOOGLE_CLOUD_PROJECT=p\n"
	)
	account := serviceAccount(t)
	for name, test := range map[string]struct {
		keys, env string
		want      []string
	}{
		"a key at Azure": {"provider: azure, name: prod, reasoning_effort: high", "AZURE_OPENAI_API_KEY=k",
			[]string{"/openai/v1/responses", "Api-Key:[k]", `"reasoning":{"effort":"high"}`}},
		"Claude under another name": {"provider: azure, name: prod, base_model: claude-opus-5-5", "ANTHROPIC_FOUNDRY_API_KEY=k",
			[]string{"/anthropic/v1/messages", "X-Api-Key:[k]", `"model":"prod"`, "block_binding"}},
		"AWS keys": {"provider: bedrock, name: anthropic.claude-opus-5-5, reasoning_effort: high", awsKeys,
			[]string{`"output_config":{"effort":"high"}`, "/anthropic/v1/messages", "Credential=FROMENV/", "/eu-west-1/bedrock-mantle/"}},
		"an AWS profile": {"provider: bedrock, name: us.openai.gpt-5.6-sol, region: us-east-2", "AWS_PROFILE=work",
			[]string{"/openai/v1/responses", "Credential=FROMFILE/", "/us-east-2/bedrock/"}},
		"a key before credentials":            {"provider: bedrock, name: m", awsKeys + "AWS_BEARER_TOKEN_BEDROCK=k", []string{"[Bearer k]"}},
		"credentials on demand":               {"provider: bedrock, name: m, cloud_credentials: true", awsKeys + "AWS_BEARER_TOKEN_BEDROCK=k", []string{"Credential=FROMENV/"}},
		"credentials turned off":              {"provider: bedrock, name: m, cloud_credentials: false", awsKeys, []string{"!Authorization"}},
		"no unnamed credentials at a gateway": {"provider: bedrock, name: m, region: us-east-1", "", []string{"!Authorization"}},
		"a key at Vertex": {"provider: vertex, name: gemini-3.8-flash, reasoning_effort: low", "GOOGLE_API_KEY=k",
			[]string{`"thinkingLevel":"LOW"`, "/v1beta1/publishers/google/models/gemini-3.8-flash:", "X-Goog-Api-Key:[k]"}},
		"a project before Google's key": {"provider: vertex, name: gemini-3.8-flash", google + "GOOGLE_API_KEY=k",
			[]string{"/v1beta1/projects/p/locations/global/", "[Bearer google-token]", "!X-Goog-Api-Key"}},
		"Claude at Vertex": {"provider: vertex, name: claude-opus-5-5, project: q, region: us-east5", google,
			[]string{"/v1/projects/q/locations/us-east5/publishers/anthropic/", "[Bearer google-token]"}},
		"Mistral": {"provider: mistral, name: mistral-large-latest", "MISTRAL_API_KEY=k", []string{"/chat/completions", "[Bearer k]"}},
	} {
		t.Run(name, func(t *testing.T) {
			withoutCloudVariables(t)
			project(t, map[string]string{
				".env": test.env, "account.json": account,
				"aws-credentials": "[work]\naws_access_key_id=FROMFILE\naws_secret_access_key=s\n[default]\naws_access_key_id=UNNAMED\naws_secret_access_key=s\n",
			})
			server := pt.Server(t, apitest.Text("ok"))
			run(t, "model: {"+test.keys+", base_url: "+strings.TrimSuffix(server.URL, "/v1")+"}\n")
			sent := server.Requests()[0]
			pt.Contains(t, fmt.Sprint(sent.Path, sent.Header, string(sent.Body)), test.want...)
		})
	}
}

func TestBrokenCredentialsAreNamed(t *testing.T) {
	for _, test := range []struct{ keys, env, want string }{
		{"provider: bedrock, region: r", "AWS_ACCESS_KEY_ID=id", "AWS_SECRET_ACCESS_KEY is not"},
		{"provider: bedrock, region: r", "AWS_PROFILE=absent", "absent"},
		{"provider: vertex, project: p", `GOOGLE_APPLICATION_CREDENTIALS='{"private_key":"the-secret"}'`, "must name a file"},
	} {
		withoutCloudVariables(t)
		project(t, map[string]string{".env": test.env})
		file := load(t, "model: {name: m, "+test.keys+", base_url: "+pt.Server(t).URL+"}\n", config.Overrides{})
		_, err := prompt(t, open(t, file, config.OpenOptions{}).Agent)
		pt.Contains(t, fmt.Sprint(err), "no credentials", test.want, "!the-secret")
	}
}

func TestCommandsDoNotGetACloudsSecrets(t *testing.T) {
	needShell(t)
	withoutCloudVariables(t)
	project(t, map[string]string{".env": "AWS_REGION=r\nAWS_ACCESS_KEY_ID=id\nAWS_SECRET_ACCESS_KEY=secret\nAWS_SESSION_TOKEN=token"})
	command := `{"command":"printf '[%s]' \"$AWS_REGION\" \"$AWS_SECRET_ACCESS_KEY\" \"$AWS_SESSION_TOKEN\""}`
	server := pt.Server(t, apitest.Calling("exec_command", command), apitest.Text("done"))
	run(t, "model: {provider: bedrock, name: m, base_url: "+server.URL+"}\ntools: {builtin: [exec.command]}\npermissions: {execute: allow}\ncommand: {sandbox: off}")
	expect.Equal(t, lastText(server, 1), "[r][][]", "output")
}

func TestCloudKeysApplyOnlyToTheirCloud(t *testing.T) {
	project(t, nil)
	for keys, want := range map[string]string{
		"provider: openai, name: m, region: eu":                           "model.region",
		"provider: bedrock, name: m, project: p":                          "model.project",
		"provider: gemini, name: m, cloud_credentials: true":              "model.cloud_credentials",
		"provider: azure, name: claude-opus-5-5, api_style: responses":    "azure with claude-opus-5-5",
		"provider: vertex, name: gemini-3.8-flash, prefix_binding: false": "model.prefix_binding",
	} {
		pt.Contains(t, problems(t, "model: {"+keys+"}\n", config.Overrides{}).Error(), want, "does not apply")
	}
}

func TestCheckNamesWhatACloudLacks(t *testing.T) {
	withoutCloudVariables(t)
	project(t, nil)
	for keys, want := range map[string]string{
		"provider: bedrock, name: m":              "AWS_REGION",
		"provider: vertex, name: claude-opus-5-5": "GOOGLE_CLOUD_PROJECT",
		// These tests do not link Azure's SDK.
		"provider: azure, name: m, base_url: 'http://127.0.0.1:9', cloud_credentials: true": "import github.com/heddle/heddle/provider/cloud/azureauth",
	} {
		pt.Contains(t, fmt.Sprint(load(t, "model: {"+keys+"}\n", config.Overrides{}).CheckModel()), want)
	}
}
