"""The annex: where a submit host runs its local and scheduler jobs."""
