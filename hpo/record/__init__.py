"""What a study stores: its ledger, its trials, and the files that are kept."""
