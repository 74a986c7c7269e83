"""An OpenID Connect provider on loopback, which insists on the secret, PKCE and fresh codes."""

import base64
import hashlib
import json
import secrets
import threading
import time
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlencode, urlsplit

from joserfc import jwt
from joserfc.jwk import RSAKey

CLIENT_ID, SECRET = "knockon", "the-clients-secret"
FORM = """<form method="post"><label>Address <input name="email"></label>
<button>Allow</button><button name="deny" value="yes">Deny</button></form>"""


def query_of(url):
    return dict(parse_qsl(urlsplit(url).query))


class Provider(ThreadingHTTPServer):
    """It believes its form. A test may post `claims` as JSON with it, and `forged` or `bare`."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.issuer = f"http://127.0.0.1:{self.server_port}"
        self.key, self.wrong_key = (RSAKey.generate_key(2048, {"kid": "1"}) for _ in range(2))
        self.codes, self.people = {}, {}

    def metadata(self):
        places = ("authorization_endpoint", "token_endpoint", "userinfo_endpoint", "jwks_uri")
        return {"issuer": self.issuer} | {place: f"{self.issuer}/{place}" for place in places}

    def authorize(self, asked, form):
        """Where the browser goes back to."""
        code = secrets.token_urlsafe()
        self.codes[code] = asked, form
        answer = {"error": "access_denied"} if "deny" in form else {"code": code}
        return f"{asked['redirect_uri']}?{urlencode(answer | {'state': asked['state']})}"

    def tokens(self, sent, authorization):
        asked, form = self.codes.pop(sent["code"], ({}, {}))
        digest = hashlib.sha256(sent["code_verifier"].encode()).digest()
        if (
            authorization != f"Basic {base64.b64encode(f'{CLIENT_ID}:{SECRET}'.encode()).decode()}"
            or asked.get("code_challenge") != base64.urlsafe_b64encode(digest).decode().rstrip("=")
            or asked["redirect_uri"] != sent["redirect_uri"]
        ):
            return 400, {"error": "invalid_grant"}
        now, access = int(time.time()), secrets.token_urlsafe()
        person = {"sub": form["email"], "email": form["email"], "email_verified": True}
        self.people[access] = person
        claims = {"iss": self.issuer, "aud": CLIENT_ID, "iat": now, "exp": now + 300}
        claims |= {"sub": person["sub"], "nonce": asked["nonce"]} | (
            {} if "bare" in form else person
        )
        claims |= json.loads(form.get("claims", "{}"))
        key = self.wrong_key if "forged" in form else self.key
        signed = jwt.encode({"alg": "RS256", "kid": "1"}, claims, key)
        return 200, {"token_type": "Bearer", "access_token": access, "id_token": signed}


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        match urlsplit(self.path).path:
            case "/.well-known/openid-configuration":
                self.answer(200, self.server.metadata())
            case "/jwks_uri":
                self.answer(200, {"keys": [self.server.key.as_dict(private=False)]})
            case "/userinfo_endpoint":
                self.answer(200, self.server.people[self.headers["Authorization"].split()[1]])
            case _:
                self.answer(200, FORM)

    def do_POST(self):
        form = dict(parse_qsl(self.rfile.read(int(self.headers["Content-Length"])).decode()))
        if self.path == "/token_endpoint":
            self.answer(*self.server.tokens(form, self.headers["Authorization"]))
        else:
            self.answer(303, "", Location=self.server.authorize(query_of(self.path), form))

    def answer(self, status, body, **headers):
        kind = "text/html" if isinstance(body, str) else "application/json"
        self.send_response(status)
        for header in {"Content-Type": kind, **headers}.items():
            self.send_header(*header)
        self.end_headers()
        self.wfile.write((body if isinstance(body, str) else json.dumps(body)).encode())


@contextmanager
def providing():
    with Provider() as provider:
        threading.Thread(target=provider.serve_forever, daemon=True).start()
        try:
            yield provider
        finally:
            provider.shutdown()
