"""What every view of a study has for looking: rulers, arrows and each image's angle."""
