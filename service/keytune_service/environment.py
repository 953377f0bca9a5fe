"""What the owner can set through the environment: where state lives, their token, and the limits."""

from pathlib import Path

from platformdirs import user_data_path
from pydantic import ByteSize, Field, SecretStr, ValidationError
from pydantic_settings import BaseSettings, SettingsConfigDict

from keytune import InputError
from keytune.machine import usable_memory


class Limits(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="KEYTUNE_", env_ignore_empty=True, allow_inf_nan=False)

    max_sessions: int = Field(256, ge=1, description="Sessions.")
    max_examples: int = Field(1_000_000, ge=1, description="Examples in a session.")
    max_text: ByteSize = Field(ByteSize(128 << 20), description="A session's text and taps.")
    max_session: ByteSize = Field(ByteSize(4 << 30), description="Its text, versions and private models.")
    max_models: int = Field(16, ge=0, description="Uploaded models, of each session and of the owner.")
    max_phrases: int = Field(1000, ge=1, description="Forgotten phrases in a session.")
    max_queue: int = Field(32, ge=1, description="Runs that wait.")
    max_subscribers: int = Field(512, ge=2, description="Open websockets. A session may have half of them.")
    max_suggesters: int = Field(4, ge=1, description="Sessions that stay loaded for `suggest`.")
    max_generators: int = Field(2, ge=1, description="Models that stay loaded for `generate`.")
    max_generations: int = Field(16, ge=1, description="Texts that are being written, or wait for that.")
    max_run_memory: ByteSize = Field(
        default_factory=lambda: ByteSize(usable_memory() // 2),
        description="The most `max_memory` of a run. By default, half of what the server may use.",
    )
    min_free: ByteSize = Field(ByteSize(32 << 20), description="Disk space that no request may take.")
    keep_versions: int = Field(5, ge=2, description="Versions of a session. The oldest go first.")
    keep_runs: int = Field(100, ge=1, description="Its ended runs, besides those of its versions.")
    keep_events: int = Field(50_000, ge=1, description="Its events.")
    turn_s: float = Field(300, gt=0, description="Seconds after which a run gives way to one that waits.")
    suggester_idle_s: float = Field(
        600, gt=0, le=86_400, description="Seconds that a session stays loaded after its last `suggest`."
    )
    generator_idle_s: float = Field(
        300, gt=0, le=86_400, description="Seconds that a model stays loaded after its last `generate`."
    )
    invitation_s: float = Field(600, gt=0, le=86_400, description="Seconds that a code or a link lasts.")
    stall_s: float = Field(
        30, gt=0, description="Seconds for which a body may stall, or a subscriber read nothing."
    )


class Environment(Limits):
    home: Path = Field(default_factory=lambda: user_data_path("keytune"))
    token: SecretStr | None = None


def read_environment() -> Environment:
    try:
        return Environment()
    except ValidationError as error:
        faults = (f"KEYTUNE_{str(fault['loc'][0]).upper()}: {fault['msg']}" for fault in error.errors())
        raise InputError("; ".join(faults)) from None
