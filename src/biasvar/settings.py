"""The operator's settings. The field `name` is read from `BIASVAR_<NAME>`."""

import base64
import json
import os
from pathlib import Path
from typing import Annotated, Literal

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    HttpUrl,
    ValidationError,
)

from biasvar.core.errors import BiasvarError, pointer
from biasvar.core.limits import Limits


class SettingError(BiasvarError):
    """A setting that is wrong or missing."""

    code = "invalid_setting"


def _signing_key(secret: object) -> bytes:
    key = base64.b64decode(str(secret).removeprefix("whsec_"), validate=True)
    if len(key) < 24:
        raise ValueError("a secret is whsec_ and then 24 or more random bytes in base64")
    return key


class Webhook(BaseModel):
    """A target that a spec may name."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    url: HttpUrl = Field(repr=False)
    secret: Annotated[bytes, BeforeValidator(_signing_key)] = Field(repr=False)


class Settings(BaseModel):
    # URLs hold passwords, so they stay out of `repr` and of messages.
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    database_url: str | None = Field(None, repr=False)
    broker_url: str | None = Field(None, repr=False)
    data_dir: Path = Field(default_factory=lambda: Path.home() / ".local/share/biasvar")
    lease_seconds: float = Field(10.0, ge=1)
    shard_attempts: int = Field(5, ge=1)
    log_level: Annotated[
        Literal["debug", "info", "warning", "error"], BeforeValidator(str.lower)
    ] = "info"
    require_tokens: bool = False
    webhooks: Annotated[
        dict[str, Webhook], BeforeValidator(lambda v: json.loads(v) if isinstance(v, str) else v)
    ] = {}
    limits: Limits = Limits()

    @classmethod
    def from_environment(cls, **overrides: object) -> "Settings":
        """The settings in the environment, under those `overrides` that are not `None`."""
        values: dict[str, object] = {
            name: text for name in cls.model_fields if (text := os.environ.get(variable(name)))
        }
        values["limits"] = Limits.from_environment()
        values.update((name, value) for name, value in overrides.items() if value is not None)
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            faults = (
                f"{variable(str(f['loc'][0]))}{pointer(*f['loc'][1:])}: {f['msg']}"
                for f in error.errors()
            )
            raise SettingError("; ".join(faults)) from None


def variable(name: str) -> str:
    return f"BIASVAR_{name.upper()}"
