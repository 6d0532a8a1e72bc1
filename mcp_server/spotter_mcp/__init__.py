"""The worker: the hook tool and the user's tools, as thin calls into the core."""
