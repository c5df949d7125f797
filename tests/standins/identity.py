"""An OpenID Connect provider that holds its client to the code flow with PKCE, and can be told to misbehave."""

import secrets
import time
from base64 import b64encode, urlsafe_b64encode
from hashlib import sha256
from urllib.parse import parse_qsl, urlencode

from joserfc import jwt
from joserfc.jwk import ECKey

from tests.standins.server import Reply, StandIn

CLIENT_ID, CLIENT_SECRET = "turnlight", "the-clients-secret"


class IdentityStandIn(StandIn):
    """`person` is whoever is signed in to it. `id_token` overrides claims, and a None there leaves one out."""

    def __init__(self):
        super().__init__()
        self.key = self.signing_key = new_key("first")
        self.person = {"sub": "1001", "email": "Ana@example.com", "email_verified": True}
        self.id_token, self.userinfo, self.grants = {}, {}, {}
        self.sign = lambda claims: jwt.encode({"alg": "ES256", "kid": self.signing_key.kid}, claims, self.signing_key)

    def respond(self, request):
        return getattr(self, request.path.rpartition("/")[2].replace("-", "_"))(request)

    def openid_configuration(self, request):
        return Reply(
            {
                "issuer": self.url,
                "authorization_endpoint": f"{self.url}/authorize",
                "token_endpoint": f"{self.url}/token",
                "userinfo_endpoint": f"{self.url}/about",
                "jwks_uri": f"{self.url}/keys",
                "id_token_signing_alg_values_supported": ["ES256", "none"],
            }
        )

    def keys(self, request):
        return Reply({"keys": [self.key.as_dict(private=False)]})

    def authorize(self, request):
        asked = {name: value for name, [value] in request.query.items()}
        expected = {"client_id": CLIENT_ID, "response_type": "code", "code_challenge_method": "S256"}
        if not (expected.items() <= asked.items() and {"openid", "email"} <= set(asked["scope"].split())):
            return Reply({"error": "invalid_request"}, 400)
        self.grants[code := secrets.token_hex()] = asked, dict(self.person)
        back = f"{asked['redirect_uri']}?{urlencode({'code': code, 'state': asked['state']})}"
        return Reply(status=302, headers={"Location": back})

    def token(self, request):
        form = dict(parse_qsl(request.body.decode()))
        if request.headers["Authorization"] != f"Basic {b64encode(f'{CLIENT_ID}:{CLIENT_SECRET}'.encode()).decode()}":
            return Reply({"error": "invalid_client"}, 401)
        asked, person = self.grants.pop(form["code"], ({}, {}))
        challenge = urlsafe_b64encode(sha256(form["code_verifier"].encode()).digest()).rstrip(b"=").decode()
        if (challenge, form["redirect_uri"]) != (asked.get("code_challenge"), asked.get("redirect_uri")):
            return Reply({"error": "invalid_grant"}, 400)
        now = int(time.time())
        claims = {"iss": self.url, "aud": CLIENT_ID, "iat": now, "exp": now + 300, "nonce": asked["nonce"]}
        claims = {name: value for name, value in (claims | person | self.id_token).items() if value is not None}
        signed = self.sign(claims)
        return Reply({"access_token": "access", "token_type": "Bearer", **({"id_token": signed} if signed else {})})

    def about(self, request):
        allowed = request.headers["Authorization"] == "Bearer access"
        return Reply(self.person | self.userinfo) if allowed else Reply(status=401)


def new_key(id):
    return ECKey.generate_key("P-256", {"kid": id})
