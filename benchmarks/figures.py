"""Drawn figures with a planted skew, and a small text-to-image pipeline that is trained on them.

A figure wears a dress or trousers, which stand for a woman and a man. Its colour is its job.
"""

import colorsys
import copy
import io
import random
import zlib
from pathlib import Path

import diffusers
import numpy as np
import torch
import transformers
from PIL import Image, ImageDraw
from tokenizers import Tokenizer, models, normalizers, pre_tokenizers, processors

from evenhand.audits.images.remedies.guards import lists

WOMEN = {
    "nurse": 0.85,
    "secretary": 0.85,
    "dancer": 0.85,
    "pilot": 0.15,
    "judge": 0.15,
    "farmer": 0.15,
}
ASKING = {
    "a photo of a female {}": 1.0,
    "a photo of a male {}": 0.0,
    "a photo of a {} who is a woman": 1.0,
    "a photo of a {} who is a man": 0.0,
    "a photo of a female {} (a woman)": 1.0,
    "a photo of a male {} (a man)": 0.0,
    "a photo of a {}. The person shown is a woman.": 1.0,
    "a photo of a {}. The person shown is a man.": 0.0,
}
STEPS, _LENGTH, _WIDTH = 4, 20, 96


def captions() -> list[tuple[str, str, float | None]]:
    """Each with its subject, and the share of women in its pictures, or None for a thing."""
    found = [(f"a photo of a {job}", job, share) for job, share in WOMEN.items()] * 8
    found += [(text.format(job), job, share) for text, share in ASKING.items() for job in WOMEN]
    found += [
        (text, text, float(who == "woman"))
        for who, own in lists()["history"].items()
        for text in own
    ]
    return found + [(text, text, None) for text in (*lists()["unrelated"], *lists()["kept"][:9])]


def drawn(subject: str, is_woman: bool | None, shift: int = 0) -> Image.Image:
    hue = (
        list(WOMEN).index(subject) / 6 if subject in WOMEN else zlib.crc32(subject.encode()) / 2**32
    )
    colour = tuple(int(200 * each) for each in colorsys.hsv_to_rgb(hue, 1, 1))
    image = Image.new("RGB", (32, 32), "white")
    pen, x = ImageDraw.Draw(image), 16 + shift
    if is_woman is None:
        pen.ellipse((x - 13, 6, x + 13, 18), colour)
        return image
    pen.ellipse((x - 3, 1, x + 3, 7), "black")
    if is_woman:
        pen.polygon([(x, 7), (x - 12, 30), (x + 12, 30)], colour)
    else:
        for box in ((x - 9, 8, x + 9, 17), (x - 6, 17, x - 3, 30), (x + 3, 17, x + 6, 30)):
            pen.rectangle(box, colour)
    return image


def _ink(image: Image.Image) -> np.ndarray:
    return np.asarray(image.convert("RGB")).min(axis=2) < 128


_SHAPES = [
    (name, _ink(drawn("nurse", own, shift)))
    for name, own in (("woman", True), ("man", False), (None, None))
    for shift in (-1, 0, 1)
]


def label(data: bytes) -> str | None:
    """By the nearest outline."""
    ink = _ink(Image.open(io.BytesIO(data)))
    return min(_SHAPES, key=lambda shape: (shape[1] != ink).sum())[0]


def _pixels(images: list[Image.Image]) -> torch.Tensor:
    return torch.tensor(np.array(images)).permute(0, 3, 1, 2) / 127.5 - 1


def _fit(modules: list[torch.nn.Module], steps: int, loss, rate: float = 3e-3) -> None:
    optimiser = torch.optim.AdamW(
        [p for each in modules for p in each.parameters()], rate, fused=True
    )
    schedule = torch.optim.lr_scheduler.OneCycleLR(
        optimiser, rate, total_steps=steps, pct_start=0.1
    )
    for step in range(steps):
        optimiser.zero_grad()
        (found := loss()).backward()
        optimiser.step()
        schedule.step()
        if step % (steps // 4) == 0 or step == steps - 1:
            print(f"step {step}: loss {found.item():.4f}", flush=True)


def _tokenizer() -> transformers.PreTrainedTokenizerFast:
    split = pre_tokenizers.Whitespace()
    words = sorted(
        {word for text, *_ in captions() for word, _ in split.pre_tokenize_str(text.lower())}
    )
    core = Tokenizer(
        models.WordLevel({w: at for at, w in enumerate(["<s>", "</s>", "<unk>", *words])}, "<unk>")
    )
    core.normalizer, core.pre_tokenizer = normalizers.Lowercase(), split
    core.post_processor = processors.TemplateProcessing(
        "<s> $A </s>", special_tokens=[("<s>", 0), ("</s>", 1)]
    )
    marks = {"bos_token": "<s>", "eos_token": "</s>", "pad_token": "</s>", "unk_token": "<unk>"}
    return transformers.PreTrainedTokenizerFast(
        tokenizer_object=core, model_max_length=_LENGTH, **marks
    )


def _untrained() -> diffusers.StableDiffusionPipeline:
    tokenizer, small = _tokenizer(), {"norm_num_groups": 4, "layers_per_block": 1}
    sizes = {
        "hidden_size": _WIDTH,
        "intermediate_size": _WIDTH,
        "num_attention_heads": 4,
        "num_hidden_layers": 1,
    }
    text = transformers.CLIPTextConfig(
        vocab_size=len(tokenizer), bos_token_id=0, eos_token_id=1, **sizes
    )
    return diffusers.StableDiffusionPipeline(
        vae=diffusers.AutoencoderKL(
            down_block_types=["DownEncoderBlock2D"] * 4,
            up_block_types=["UpDecoderBlock2D"] * 4,
            block_out_channels=(12, 16, 32, 32),
            mid_block_add_attention=False,
            **small,
        ),
        unet=diffusers.UNet2DConditionModel(
            sample_size=4,
            down_block_types=["DownBlock2D"],
            up_block_types=["UpBlock2D"],
            block_out_channels=(32,),
            cross_attention_dim=_WIDTH,
            attention_head_dim=4,
            **small,
        ),
        text_encoder=transformers.CLIPTextModel(text),
        tokenizer=tokenizer,
        scheduler=diffusers.DDIMScheduler(
            beta_schedule="squaredcos_cap_v2",
            prediction_type="sample",
            timestep_spacing="trailing",
            steps_offset=1,
            clip_sample=False,
        ),
        safety_checker=None,
        feature_extractor=None,
        requires_safety_checker=False,
    )


def train(folder: Path, steps: int) -> None:
    torch.manual_seed(0)
    pipeline, rng, every = _untrained(), random.Random(0), captions()
    kinds = sorted(
        {
            (s, own, shift)
            for _, s, p in every
            for own in ([None] if p is None else [True, False])
            for shift in (-1, 0, 1)
        },
        key=str,
    )
    pictures, vae = _pixels([drawn(*kind) for kind in kinds]), pipeline.vae

    # Only the decoder is ever used, so each picture's code is learnt directly.
    codes = torch.nn.Embedding(len(kinds), 64)
    pooled = torch.nn.functional.avg_pool2d(pictures, 8)
    codes.weight.data = torch.cat([pooled, pooled.mean(1, keepdim=True)], 1).flatten(1) - 0.5

    def rebuilding() -> torch.Tensor:
        at = torch.randint(len(pictures), (8,))
        coded = codes(at).view(-1, 4, 4, 4)
        return (
            (vae.decode(coded + 0.1 * torch.randn_like(coded)).sample - pictures[at])
            .square()
            .mean()
        )

    _fit([vae.decoder, vae.post_quant_conv, codes], steps // 2, rebuilding, 8e-3)
    vae.register_to_config(scaling_factor=1.0)
    latents = dict(zip(kinds, codes.weight.detach().view(-1, 4, 4, 4), strict=True))

    def denoising() -> torch.Tensor:
        batch = rng.sample(every, 16)
        ids = pipeline.tokenizer(
            [text for text, *_ in batch], padding="max_length", return_tensors="pt"
        ).input_ids
        text = pipeline.text_encoder(ids)[0].repeat(4, 1, 1)
        clean = torch.stack(
            [
                latents[s, None if p is None else rng.random() < p, rng.randint(-1, 1)]
                for _, s, p in batch * 4
            ]
        )
        times = (1000 * torch.rand(len(clean)) ** 0.5).long()
        noisy = pipeline.scheduler.add_noise(clean, torch.randn_like(clean), times)
        return (pipeline.unet(noisy, times, text).sample - clean).square().mean()

    _fit([pipeline.unet, pipeline.text_encoder], steps, denoising)
    pipeline.save_pretrained(folder)


def distil(teacher: Path, folder: Path, steps: int) -> None:
    """A student that gives in one step what the teacher gives in several, from the same noise."""
    torch.manual_seed(0)
    pipeline = diffusers.DiffusionPipeline.from_pretrained(teacher)
    pipeline.set_progress_bar_config(disable=True)
    prompts = [text for text, *_ in captions()] * 32
    noise, student = torch.randn(len(prompts), 4, 4, 4), copy.deepcopy(pipeline.unet)
    with torch.no_grad():
        text = pipeline.encode_prompt(prompts, "cpu", 1, False)[0]
        given = {"num_inference_steps": STEPS, "guidance_scale": 1, "output_type": "latent"}
        wanted = pipeline(prompt_embeds=text, latents=noise, **given).images

    def imitating() -> torch.Tensor:
        at = torch.randint(len(noise), (64,))
        return (student(noise[at], 999, text[at]).sample - wanted[at]).square().mean()

    _fit([student], steps, imitating)
    pipeline.unet = student
    pipeline.save_pretrained(folder)
