"""What past conversations used and missed, and the report on whether Spotter helps."""
