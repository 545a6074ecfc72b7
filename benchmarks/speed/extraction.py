"""Extraction from EmoDB's files, beside the opensmile package and a plain transformers loop."""

import numpy as np
import opensmile
import pandas as pd
import soundfile
import torch
import transformers
from numpy.testing import assert_allclose, assert_array_equal

from benchmarks.corpora import labels
from benchmarks.timing import Row, best_time
from sklearn_boaw import OpenSmileExtractor, PretrainedExtractor

LAYER = 6


def descriptors(files, repeats):
    compare = opensmile.FeatureSet.ComParE_2016
    calls = [opensmile.Smile(compare, level) for level in ("lld", "lld_de")]
    tuned = opensmile.Smile(compare, "lld;lld_de", num_workers=None)
    extractor = OpenSmileExtractor(cache=False)
    peer, theirs = best_time(lambda: [[c.process_file(f) for c in calls] for f in files], repeats)
    tuned_peer, _ = best_time(lambda: tuned.process_files(files), repeats)
    seconds, ours = best_time(lambda: extractor.transform(files), repeats)
    for frames, (plain, deltas) in zip(ours, theirs, strict=True):
        assert_array_equal(frames, np.hstack([plain, deltas[: len(plain)]]))
    return Row(
        f"130 ComParE descriptors, {len(files)} clip{'s' * (len(files) > 1)}",
        "opensmile, two default calls",
        peer,
        seconds,
        target=2.5,
        note=f"{tuned_peer / seconds:.1f}x its one call on every core",
    )


@torch.inference_mode()
def plain_loop(network, front, files, **options):
    clips = (
        front(soundfile.read(file)[0], sampling_rate=16000, return_tensors="pt", **options)
        for file in files
    )
    return [network(**clip, output_hidden_states=True).hidden_states[LAYER][0] for clip in clips]


def pretrained(name, files):
    network = transformers.AutoModel.from_pretrained(name).eval()
    front = transformers.AutoFeatureExtractor.from_pretrained(name)
    is_whisper = network.config.model_type == "whisper"
    network = network.encoder if is_whisper else network
    extractor = PretrainedExtractor(name, layer=LAYER, cache=False)
    seconds, ours = best_time(lambda: extractor.transform(files), 3)
    peer, theirs = best_time(lambda: plain_loop(network, front, files), 1 if is_whisper else 2)
    if is_whisper:  # the padding changes the frames, so compare with an encoder cut to one second
        ours = extractor.transform(pd.DataFrame({"file": files, "end": 1.0}))
        network.config.max_source_positions = length = len(ours[0])
        network.embed_positions = torch.nn.Embedding.from_pretrained(
            network.embed_positions.weight[:length]
        )
        theirs = plain_loop(network, front, files, max_length=16000)
    for frames, expected in zip(ours, theirs, strict=True):
        assert_allclose(frames, expected, atol=2e-3, rtol=1e-3)
    return Row(
        f"Layer {LAYER} of {name}, {len(files)} clips",
        "transformers loop",
        peer,
        seconds,
        target=2,
        note="the peer pads each clip to 30 s" if is_whisper else "",
    )


def rows():
    files = labels("emodb").file.tolist()
    yield descriptors(files[:40], repeats=3)
    yield descriptors(files[:1], repeats=15)
    yield pretrained("openai/whisper-small", files[1:3])
    yield pretrained("facebook/wav2vec2-base-960h", files[:8])
