"""Ray's start-up and job submission, and the files that deploy a cluster."""
