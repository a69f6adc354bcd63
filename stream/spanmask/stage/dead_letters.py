"""Where a record that could not be masked is, and why. Never what it held."""

from typing import Literal

from pydantic import BaseModel, Field


class DeadLetter(BaseModel):
    """One JSON object in each record of a dead-letter topic. Later versions only add fields."""

    version: Literal[1] = 1
    group: str = Field(description="The consumer group of the stage that wrote it.")
    route: str
    topic: str = Field(description="The raw topic.")
    partition: int
    offset: int
    timestamp: int = Field(
        description="The raw record's, in milliseconds since 1970; negative if it had none."
    )
    reason: str = Field(description="A fixed word, as in the `reason` label of the metric.")
    detail: str = Field(description="A sentence on the cause. It never quotes the record.")
