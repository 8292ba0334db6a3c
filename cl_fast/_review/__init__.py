"""What people do with the flags: their verdicts, and the sample that measures how many labels are wrong."""
