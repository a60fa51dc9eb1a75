"""Who may ask.

On loopback anyone on this machine may, but not a web page from another site that is open in their
browser. On any other address a request needs a token, as a Bearer header or a browser's cookie.
"""

import ipaddress
import re

from flask import Blueprint, Response, make_response, redirect, render_template, request
from flask.typing import ResponseReturnValue

from biasvar.store.tokens import Token, find_token
from biasvar_service.context import service
from biasvar_service.problems import CHALLENGE, RefusalError

COOKIE = "biasvar_token"

_READING = ("GET", "HEAD", "OPTIONS")
_OPEN_PATHS = re.compile(r"/sign-in|/sign-out|/static/[^/]+")
_SIGNED_IN_SECONDS = 30 * 86_400
_HOST_AND_PORT = re.compile(r"\[?(.*?)\]?(?::\d+)?")
# Browsers read a backslash as a slash and drop control characters, and `//name` is another site.
_LOCAL_PATH = re.compile(r"/(?!/)[^\\\x00-\x1f\x7f]*")

blueprint = Blueprint("access", __name__)


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def identify() -> Token | None:
    """The valid token that the request carries, if tokens are in use."""
    secret = _bearer() or request.cookies.get(COOKIE)
    return find_token(service().database, secret) if secret and service().requires_tokens else None


def authorize(token: Token | None) -> Response | None:
    """Refuses a request that is not allowed. A browser that needs a token gets a form for it."""
    if not service().requires_tokens:
        _check_host()
    # A browser adds a cookie to any site's request, but never a Bearer header.
    if not (token and _bearer()):
        _check_site()
    if not service().requires_tokens or _OPEN_PATHS.fullmatch(request.path):
        return None
    if token is None:
        if request.method == "GET" and "text/html" in request.accept_mimetypes.values():
            return _sign_in_form(request.full_path.removesuffix("?"))
        raise RefusalError(
            "unauthorized",
            "send a valid token as `Authorization: Bearer TOKEN`; `biasvar token create` makes one",
        )
    if token.read_only and request.method not in _READING:
        raise RefusalError("forbidden", "this token is read-only; use one that may write")
    return None


@blueprint.post("/sign-in")
def sign_in() -> ResponseReturnValue:
    secret = request.form.get("token", "").strip()
    destination = request.form.get("next", "")
    if not _LOCAL_PATH.fullmatch(destination):
        destination = "/"
    if find_token(service().database, secret) is None:
        return _sign_in_form(destination, rejected=True)
    response = redirect(destination, 303)
    # Behind a proxy that ends TLS, only the browser's Origin shows that the site is on HTTPS.
    secure = (request.origin or "").startswith("https:")
    response.set_cookie(
        COOKIE, secret, _SIGNED_IN_SECONDS, secure=secure, httponly=True, samesite="Lax"
    )
    return response


@blueprint.post("/sign-out")
def sign_out() -> ResponseReturnValue:
    response = redirect("/", 303)
    response.delete_cookie(COOKIE)
    return response


def _bearer() -> str | None:
    scheme, _, secret = request.headers.get("Authorization", "").partition(" ")
    return secret.strip() if scheme.lower() == "bearer" else None


def _check_host() -> None:
    """Another site can point its own name at 127.0.0.1, but `Host` then gives that name away."""
    host = _HOST_AND_PORT.fullmatch(request.headers.get("Host", "localhost"))
    if not (host and is_loopback(host[1])):
        raise RefusalError(
            "forbidden",
            "without tokens, `Host` must be localhost or a loopback address;"
            " behind a proxy, set BIASVAR_REQUIRE_TOKENS=1",
        )


def _check_site() -> None:
    headers = request.headers
    if site := headers.get("Sec-Fetch-Site"):
        # A link may be followed: the page opens, and the site that linked cannot read it.
        is_link = request.method == "GET" and headers.get("Sec-Fetch-Dest") == "document"
        allowed = site in ("same-origin", "none") or is_link
    else:
        allowed = request.origin is None or request.origin.partition("://")[2] == headers.get(
            "Host"
        )
    if not allowed:
        raise RefusalError("forbidden", "a web page on another site may not use this service")


def _sign_in_form(destination: str, *, rejected: bool = False) -> Response:
    page = render_template("sign_in.html", destination=destination, rejected=rejected)
    return make_response(page, 401, CHALLENGE)
