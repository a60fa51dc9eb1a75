"""Access tokens. Only a hash of each secret is stored."""

import hashlib
import secrets
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Literal

from sqlalchemy import bindparam, delete, insert, select

from biasvar.core.errors import NotFoundError
from biasvar.store.database import Database
from biasvar.store.tables import tokens

Scope = Literal["read", "write"]

_TOKENS = select(tokens.c.id, tokens.c.name, tokens.c.scope, tokens.c.created_at)
_BY_HASH = _TOKENS.where(tokens.c.hash == bindparam("hash"))


@dataclass(frozen=True)
class Token:
    id: str
    name: str
    scope: Scope
    created_at: datetime

    @property
    def read_only(self) -> bool:
        return self.scope == "read"


def create_token(database: Database, name: str, scope: Scope) -> tuple[Token, str]:
    """A new token and its secret, which cannot be had again."""
    token = Token(secrets.token_hex(4), name, scope, datetime.now(UTC))
    secret = "bv_" + secrets.token_urlsafe(32)
    with database.write() as connection:
        connection.execute(insert(tokens).values(**vars(token), hash=_hash(secret)))
    return token, secret


def find_token(database: Database, secret: str) -> Token | None:
    with database.read() as connection:
        record = connection.execute(_BY_HASH, {"hash": _hash(secret)}).first()
    return Token(*record) if record else None


def list_tokens(database: Database) -> list[Token]:
    with database.read() as connection:
        return [Token(*r) for r in connection.execute(_TOKENS.order_by(tokens.c.created_at))]


def revoke_token(database: Database, token_id: str) -> None:
    with database.write() as connection:
        if not connection.execute(delete(tokens).where(tokens.c.id == token_id)).rowcount:
            raise NotFoundError(f"no token has the id {token_id!r}; see `biasvar token list`")


def _hash(secret: str) -> str:
    # A secret is 256 random bits, so a salt or a slow hash would add nothing.
    return hashlib.sha256(secret.encode()).hexdigest()
