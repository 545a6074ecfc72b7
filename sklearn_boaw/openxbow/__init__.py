"""The ``openxbow`` command, its file formats, and every quirk of openXBOW that it keeps."""
