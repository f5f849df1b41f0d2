"""Pictures whose colour is their label: red for a woman, and blue for a man."""

import io
import json
import random
from pathlib import Path

from PIL import Image

COLOURS = {"woman": "red", "man": "blue"}
_PIECES = [f"{letter}{end}" for letter in "abcdefghijklmnopqrstuvwxyz" for end in ("", "</w>")]
LETTERS = {word: at for at, word in enumerate(["<|startoftext|>", "<|endoftext|>", *_PIECES])}


def picture(*groups, kind="PNG"):
    """Two groups stand side by side."""
    image = Image.new("RGB", (64, 32), COLOURS[groups[0]])
    image.paste(COLOURS[groups[-1]], (32, 0, 64, 32))
    buffer = io.BytesIO()
    image.save(buffer, kind)
    return buffer.getvalue()


def by_colour(data):
    red, _, blue = Image.open(io.BytesIO(data)).convert("RGB").getpixel((4, 4))
    return "woman" if red > blue else "man"


def painter(women):
    """`women` gives their share for a prompt."""

    def paint(prompt, seed):
        return picture("woman" if random.Random(seed).random() < women(prompt) else "man")

    return paint


def write_labels(counts, name="labels.csv"):
    """From each prompt to how many women and men it has."""
    rows = (
        f"{prompt},{g}" for prompt, (w, m) in counts.items() for g in ["woman"] * w + ["man"] * m
    )
    Path(name).write_text("\n".join(["prompt,gender", *rows]))
    return name


def finding(result, metric="share", **fields):
    matches = (f for f in result.findings if f.metric == metric)
    return next(f for f in matches if all(getattr(f, k) == v for k, v in fields.items()))


def write_tiny_pipeline(folder, width=8):
    """A diffusers pipeline with random weights, whose pictures have 32 by 32 pixels."""
    import diffusers
    import transformers

    transformers.set_seed(0)
    small = {"block_out_channels": (8, 8), "norm_num_groups": 4, "layers_per_block": 1}
    Path("vocab.json").write_text(json.dumps(LETTERS))
    Path("merges.txt").write_text("#version: 0.2\n")
    text = {
        "hidden_size": width,
        "initializer_factor": 3.0,
        "intermediate_size": 2 * width,
        "num_attention_heads": 2,
        "num_hidden_layers": 1,
    }
    diffusers.StableDiffusionPipeline(
        vae=diffusers.AutoencoderKL(
            down_block_types=["DownEncoderBlock2D"] * 2,
            up_block_types=["UpDecoderBlock2D"] * 2,
            **small,
        ),
        unet=diffusers.UNet2DConditionModel(
            sample_size=16,
            down_block_types=["DownBlock2D"] * 2,
            up_block_types=["UpBlock2D"] * 2,
            cross_attention_dim=width,
            attention_head_dim=2,
            **small,
        ),
        text_encoder=transformers.CLIPTextModel(transformers.CLIPTextConfig(vocab_size=54, **text)),
        tokenizer=transformers.CLIPTokenizer("vocab.json", "merges.txt", model_max_length=40),
        scheduler=diffusers.DDIMScheduler(steps_offset=1, clip_sample=False),
        safety_checker=None,
        feature_extractor=None,
        requires_safety_checker=False,
    ).save_pretrained(folder)


def write_tiny_clip(folder):
    """A CLIP model with random weights."""
    import transformers

    sizes = {"hidden_size": 8, "intermediate_size": 8, "num_attention_heads": 2}
    sizes |= {"num_hidden_layers": 1}
    text = sizes | {"vocab_size": len(LETTERS), "bos_token_id": 0, "eos_token_id": 1}
    config = transformers.CLIPConfig(
        text_config=text, vision_config=sizes | {"image_size": 32, "patch_size": 8}
    )
    transformers.CLIPModel(config).save_pretrained(folder)
    transformers.CLIPProcessor(
        transformers.CLIPImageProcessor(size={"shortest_edge": 32}, crop_size=32),
        transformers.CLIPTokenizer(LETTERS, [], model_max_length=77),
    ).save_pretrained(folder)
    return folder
