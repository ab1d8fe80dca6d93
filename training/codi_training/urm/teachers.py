"""The frozen models whose view of a kind is distilled into URM's universal prototypes."""

from abc import ABC, abstractmethod
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from codi_training.model.pooling import box_weights
from codi_training.urm.examples import Batch
from codi_training.urm.loss import TeacherVectors
from codi_training.urm.prompts import Prompts
from codi_training.urm.resnet import standardised

CLIP = "openai/clip-vit-base-patch16"
CLIP_MEAN, CLIP_DEVIATION = torch.tensor(
    [[0.48145466, 0.4578275, 0.40821073], [0.26862954, 0.26130258, 0.27577711]]
)[..., None, None]
# In deviations above a picture's mean score.
MASK_THRESHOLD = 0.65
PICTURE_SIDE = 224


class Teachers(ABC):
    widths: tuple[int, int]
    """Of the vision and the language vectors."""

    def __init__(self, text_source: str, prompts: Prompts, device: str) -> None:
        self.prompts, self.device = prompts, device
        self.tokenizer = _load("AutoTokenizer", text_source)
        self.sentences: dict[str, Tensor] = {}

    @torch.no_grad()
    def __call__(self, batch: Batch) -> TeacherVectors:
        counts = batch.density.sum((1, 2, 3)).round().int().tolist()
        language = torch.stack([self._language(*pair) for pair in zip(batch.kinds, counts, strict=True)])
        return self._vision(batch, language), language

    def _language(self, kind: str, count: int) -> Tensor:
        prompts = self.prompts(kind, count)
        for prompt in set(prompts) - self.sentences.keys():
            tokens = self.tokenizer(prompt, truncation=True, return_tensors="pt").to(self.device)
            self.sentences[prompt] = self._sentence(tokens)
        return torch.stack([self.sentences[prompt] for prompt in prompts]).mean(0)

    def _pixels(self, batch: Batch, side: int) -> Tensor:
        return F.interpolate(batch.pixels.to(self.device), side, mode="bicubic", antialias=True)

    @abstractmethod
    def _sentence(self, tokens: Any) -> Tensor: ...

    @abstractmethod
    def _vision(self, batch: Batch, language: Tensor) -> Tensor: ...


class Clip(Teachers):
    """It pools the patches that match the kind's name, as MaskCLIP finds them."""

    def __init__(self, source: str, prompts: Prompts, device: str) -> None:
        super().__init__(source, prompts, device)
        self.model = _load("AutoModel", source).to(device)
        if self.model.config.model_type != "clip":
            raise SystemExit(f"{source} is not a CLIP: name a vision teacher and a language teacher")
        self.widths = (self.model.config.projection_dim,) * 2

    def _sentence(self, tokens: Any) -> Tensor:
        pooled = self.model.text_model(tokens["input_ids"], tokens["attention_mask"]).pooler_output
        sentence: Tensor = self.model.text_projection(pooled)[0]
        return sentence

    def patches(self, batch: Batch) -> tuple[Tensor, Tensor]:
        """As the last block gives them, and as it would if each attended to itself alone."""
        vision = self.model.vision_model
        pixels = self._pixels(batch, self.model.config.vision_config.image_size)
        x = vision.pre_layrnorm(
            vision.embeddings((pixels - CLIP_MEAN.to(pixels)) / CLIP_DEVIATION.to(pixels))
        )
        *earlier, last = vision.encoder.layers
        for layer in earlier:
            x = layer(x, None)
        alone = x + last.self_attn.out_proj(last.self_attn.v_proj(last.layer_norm1(x)))
        ends = last(x, None), alone + last.mlp(last.layer_norm2(alone))
        usual, local = (self.model.visual_projection(vision.post_layernorm(tokens[:, 1:])) for tokens in ends)
        return usual, local

    def _vision(self, batch: Batch, language: Tensor) -> Tensor:
        usual, local = self.patches(batch)
        scores = (F.normalize(local, dim=-1) @ language[..., None])[..., 0]
        deviation, mean = torch.std_mean(scores, 1, keepdim=True)
        return _pooled(usual, scores - mean > MASK_THRESHOLD * deviation)


class Pair(Teachers):
    """A DINOv2 and a sentence encoder. They share no space, so the labelled boxes are the mask."""

    def __init__(self, vision: str, language: str, prompts: Prompts, device: str) -> None:
        super().__init__(language, prompts, device)
        self.vision, self.language = (_load("AutoModel", source).to(device) for source in (vision, language))
        if not hasattr(self.vision.config, "patch_size"):
            raise SystemExit(f"{vision} is not a vision transformer: name the vision teacher first")
        self.widths = self.vision.config.hidden_size, self.language.config.hidden_size

    def _sentence(self, tokens: Any) -> Tensor:
        sentence: Tensor = self.language(**tokens).last_hidden_state[0].mean(0)
        return sentence

    def _vision(self, batch: Batch, language: Tensor) -> Tensor:
        side = PICTURE_SIDE // self.vision.config.patch_size
        tokens = self.vision(standardised(self._pixels(batch, PICTURE_SIDE))).last_hidden_state
        scale = side / batch.pixels.shape[-1]
        masks = torch.stack([box_weights(boxes * scale, side, side).sum(0) for boxes in batch.objects])
        return _pooled(tokens[:, -(side**2) :], masks)


def _pooled(tokens: Tensor, masks: Tensor) -> Tensor:
    return (F.normalize(masks.to(tokens), 1)[:, None] @ tokens)[:, 0]


def _load(loader: str, source: str) -> Any:
    try:
        # An optional package, and slow to import.
        import transformers

        return getattr(transformers, loader).from_pretrained(source)
    except ImportError as error:
        raise SystemExit(f"teachers need `pip install -e 'training[urm]'`: {error}") from error
    except (OSError, ValueError) as error:
        raise SystemExit(f"cannot load the teacher {source}; --teacher names others: {error}") from error
