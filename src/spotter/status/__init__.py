"""Whether Spotter works, and why not: the status, the doctor's checks, and the record of failures."""
