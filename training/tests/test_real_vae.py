import numpy as np
import torch
from diffusers import AutoencoderKL

from codi_training.paper import frozen
from codi_training.paper.examples import target


def test_the_encoder_matches_diffusers_on_sdxls_vae():
    vae = frozen.read_vae(frozen.SDXL_VAE, torch.device("cpu"))
    reference = AutoencoderKL.from_config(vae.config).eval()
    reference.load_state_dict(vae.weights)
    dots = target(np.array([[5, 9], [30, 31], [34, 30], [60, 47]]), 64)[None]
    with torch.no_grad():
        expected = reference.encode(dots[:, None].expand(-1, 3, -1, -1)).latent_dist.parameters
    torch.testing.assert_close(vae.moments(dots), expected.permute(0, 2, 3, 1), rtol=1e-4, atol=1e-3)
