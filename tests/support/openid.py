"""An OpenID Connect provider on loopback: discovery, the code flow with PKCE, RS256 ID tokens and userinfo."""

import base64
import hashlib
import secrets
import time
from urllib.parse import parse_qsl, urlsplit

from joserfc import jwt
from joserfc.jwk import RSAKey

from tests.support.upstream import Answer, Upstream

CLIENT_ID, CLIENT_SECRET = "reach", "client-secret"


class Provider(Upstream):
    def __init__(self):
        super().__init__()
        self.key, self._codes, self._userinfo = new_key(), {}, {}
        self.script(self._answer)

    def consent(self, address, claims, userinfo=None, key=None):
        """What happens once a person has signed in at `address`: gives the address that sends them back."""
        asked, code = dict(parse_qsl(urlsplit(address).query)), secrets.token_hex()
        assert (asked["response_type"], asked["code_challenge_method"]) == ("code", "S256")
        now = int(time.time())
        usual = {"iss": self.url, "aud": asked["client_id"], "iat": now, "exp": now + 600, "nonce": asked["nonce"]}
        self._codes[code] = asked, jwt.encode({"alg": "RS256", "kid": "one"}, usual | claims, key or self.key)
        self._userinfo[f"Bearer {code}"] = {"sub": claims["sub"]} | (userinfo or {})
        return f"{asked['redirect_uri']}?code={code}&state={asked['state']}"

    def _answer(self, received):
        if received.path == "/token":
            return self._token(received)
        if received.path == "/userinfo":
            return Answer(self._userinfo[received.headers["authorization"]])
        if received.path == "/keys":
            return Answer({"keys": [self.key.as_dict(private=False)]})
        assert received.path == "/.well-known/openid-configuration"
        endpoints = {f"{name}_endpoint": f"{self.url}/{name}" for name in ("authorization", "token", "userinfo")}
        return Answer({"issuer": self.url, "jwks_uri": f"{self.url}/keys", **endpoints})

    def _token(self, received):
        form = dict(parse_qsl(received.body.decode()))
        asked, id_token = self._codes.pop(form["code"])
        challenge = base64.urlsafe_b64encode(hashlib.sha256(form["code_verifier"].encode()).digest()).rstrip(b"=")
        client = f"Basic {base64.b64encode(f'{CLIENT_ID}:{CLIENT_SECRET}'.encode()).decode()}"
        given = (received.headers.get("authorization"), challenge.decode(), form["redirect_uri"])
        if given != (client, asked["code_challenge"], asked["redirect_uri"]):
            return Answer({"error": "invalid_grant"}, 400)
        return Answer({"access_token": form["code"], "token_type": "Bearer", "id_token": id_token})


def new_key():
    return RSAKey.generate_key(2048, {"kid": "one"})
