apiVersion: v2
name: spanmask
description: A Kafka stage that takes personal data out of LLM-agent traces and leaves them debuggable
type: application
version: 0.1.0
appVersion: 0.1.0
keywords: [kafka, opentelemetry, privacy]
