"""Reading and building DICOM segmentations."""
