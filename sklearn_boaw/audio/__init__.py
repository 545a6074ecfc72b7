"""From audio to frames: decoding, extractors and tempo augmentation."""
