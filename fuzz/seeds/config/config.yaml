data: {dataset: {params: {image_size: 64}}}
vae: {enabled: true}
model:
  params:
    model_channels: &width 32
    channel_mult: [1, 2]
    in_channels: 8
    num_res_blocks: 1
    num_head_channels: 16
    num_embeddings: 3
    context_dim: *width
conditioner:
  embedders:
    - type: RADIOImageEmbedder
      params: {out_channels: 4}
