"""What every request shares."""

from dataclasses import dataclass

from flask import current_app

from biasvar.core.limits import Limits
from biasvar.settings import Settings
from biasvar.store.broker import Broker
from biasvar.store.database import Database
from biasvar_service.metrics import Metrics
from biasvar_service.rate import RateLimit
from biasvar_service.waiting import WaitingRoom


@dataclass(frozen=True)
class Service:
    database: Database
    broker: Broker
    waiting_room: WaitingRoom
    metrics: Metrics
    rate_limit: RateLimit
    requires_tokens: bool

    @property
    def settings(self) -> Settings:
        return self.database.settings

    @property
    def limits(self) -> Limits:
        return self.settings.limits


def service() -> Service:
    """The service that is handling this request."""
    current: Service = current_app.extensions["biasvar"]
    return current
