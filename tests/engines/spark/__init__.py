"""Audits on Spark. Each file that uses `spark` starts a session, so keep the files few."""
