"""Networks and fingerprints for molecules: small graphs whose edges have types."""
