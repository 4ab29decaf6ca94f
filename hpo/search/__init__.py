"""Which trial runs next and which stops: pure functions of the ledger."""
