"""The schedd: owns one queue of jobs, from submit to history."""
