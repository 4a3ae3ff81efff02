package auth

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/golang-jwt/jwt/v5"

	"github.com/heddle/heddle/internal/api"
)

// JWTOptions says which tokens are good. It needs Issuer, JWKSURL or Secret.
type JWTOptions struct {
	// Issuer must be a token's "iss". Without JWKSURL and Secret, the keys are
	// found from it by OpenID Connect discovery.
	Issuer string
	// JWKSURL is where the issuer's public keys are.
	JWKSURL string
	// Secret checks tokens that are signed with HMAC. It should be 32 random bytes or more.
	Secret []byte
	// Audience must be in a token's "aud". Only Secret can do without it, since an
	// issuer signs the tokens of other applications with the same keys.
	Audience string
	// UserClaim names the user. The default is "sub". A name such as "org.id" also
	// reaches into an object.
	UserClaim string
	// TenantClaim, if set, names the tenant, and a token without it is refused.
	TenantClaim string
	// HTTPClient fetches the keys. The default is [http.DefaultClient].
	HTTPClient *http.Client
}

// clockSkew is how far an issuer's clock may be ahead. A token's expiry gets no such grace.
const clockSkew = time.Minute

var (
	publicKeyMethods = []string{"RS256", "RS384", "RS512", "PS256", "PS384", "PS512", "ES256", "ES384", "ES512", "EdDSA"}
	secretMethods    = []string{"HS256", "HS384", "HS512"}
)

// JWT returns a function, for a server's Options.Authenticate, that takes a
// request's bearer token for that of a [User]. It fetches keys when it first needs them.
func JWT(opts JWTOptions) (func(*http.Request) (Principal, error), error) {
	if err := opts.check(); err != nil {
		return nil, err
	}
	v := &verifier{opts: opts}
	methods := secretMethods
	if len(opts.Secret) == 0 {
		methods = publicKeyMethods
		v.keys = &keySet{issuer: opts.Issuer, url: opts.JWKSURL, client: cmp.Or(opts.HTTPClient, http.DefaultClient)}
	}
	rules := []jwt.ParserOption{
		jwt.WithValidMethods(methods), jwt.WithExpirationRequired(), jwt.WithLeeway(clockSkew), jwt.WithJSONNumber(), jwt.WithIssuer(opts.Issuer),
	}
	if opts.Audience != "" {
		rules = append(rules, jwt.WithAudience(opts.Audience))
	}
	v.parser = jwt.NewParser(rules...)
	return v.verify, nil
}

func (o JWTOptions) check() error {
	source := cmp.Or(o.JWKSURL, o.Issuer)
	u, err := url.Parse(source)
	switch {
	case len(o.Secret) > 0 && o.JWKSURL != "":
		return errors.New("tokens are checked with a secret or with a JWKS URL, not with both")
	case len(o.Secret) > 0:
		return nil
	case source == "":
		return errors.New("checking tokens needs an issuer, a JWKS URL or a secret")
	case err != nil || u.Host == "" || u.Scheme != "https" && u.Scheme != "http":
		return fmt.Errorf("%q is not a URL such as https://login.example.com", source)
	case o.Audience == "":
		return errors.New("an issuer's tokens need an audience, or those for other applications would pass")
	default:
		return nil
	}
}

type verifier struct {
	opts   JWTOptions
	parser *jwt.Parser
	// keys is nil if there is a secret.
	keys *keySet
}

// errNotJWT has no code, so a server answers as it does to any token that it does not know.
var errNotJWT = errors.New("the request has no JWT")

func (v *verifier) verify(r *http.Request) (Principal, error) {
	claims := jwt.MapClaims{}
	_, err := v.parser.ParseWithClaims(Bearer(r), claims, func(token *jwt.Token) (any, error) {
		if v.keys == nil {
			return v.opts.Secret, nil
		}
		id, _ := token.Header["kid"].(string)
		return v.keys.find(r.Context(), id)
	})
	switch {
	case errors.Is(err, ErrUnavailable):
		return Principal{}, err
	case errors.Is(err, jwt.ErrTokenMalformed):
		return Principal{}, errNotJWT
	case err != nil:
		return Principal{}, api.Errorf(api.CodeUnauthorized, "%.300s", err)
	}
	expiry, _ := claims.GetExpirationTime() // the parser has required it
	if !time.Now().Before(expiry.Time) {
		return Principal{}, api.Errorf(api.CodeUnauthorized, "the token has expired")
	}
	user := Principal{Expires: expiry.Time}
	if user.Name, err = nameIn(claims, cmp.Or(v.opts.UserClaim, "sub")); err == nil && v.opts.TenantClaim != "" {
		user.Tenant, err = nameIn(claims, v.opts.TenantClaim)
	}
	return user, err
}

// nameIn returns a claim that is text or a number. Many issuers name their claims
// with URLs, so dots lead into objects only if no claim has the whole name.
func nameIn(claims map[string]any, claim string) (string, error) {
	value, found := claims[claim]
	if !found {
		value = claims
		for key := range strings.SplitSeq(claim, ".") {
			object, _ := value.(map[string]any)
			value = object[key]
		}
	}
	if number, is := value.(json.Number); is {
		value = number.String()
	}
	if name, _ := value.(string); name != "" {
		return name, nil
	}
	return "", api.Errorf(api.CodeUnauthorized, "the token has no text in its claim %q", claim)
}
