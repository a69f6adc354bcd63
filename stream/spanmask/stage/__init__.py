"""The Kafka stage."""
