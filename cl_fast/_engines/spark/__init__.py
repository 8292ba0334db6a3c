"""The Spark engine. It uses DataFrame calls only, so it works on Spark Connect too."""
