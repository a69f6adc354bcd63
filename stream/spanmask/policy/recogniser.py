"""The `recogniser` section of a policy."""

from pydantic import BaseModel, ConfigDict, Field


class RecogniserSettings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    enabled: bool = True
    pipeline: str | None = Field(
        default=None, description="An installed spaCy pipeline or its folder; default: ours."
    )
    labels: dict[str, str] = Field(default={}, description="The pipeline's entity labels, mapped to kinds.")
    threshold: float = Field(default=0.05, gt=0, lt=1, description="Lower finds more and over-masks more.")
    timeout: float = Field(
        default=30, gt=0, description="Seconds that a worker may take over 128,000 characters."
    )
