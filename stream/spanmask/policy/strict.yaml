# An allowlist: only what the default policy or yours names is kept.
unlisted: drop
