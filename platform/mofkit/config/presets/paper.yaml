# The sizes and schedules of Cao et al. (2023). The encoders' own defaults are the paper's sizes.
pretrain:
  {epochs: 15, batch_size: 32, learning_rate: 1.0e-5, schedule: constant, optimiser: adam,
   weight_decay: 1.0e-6, clip: null}
# The paper has no base. This schedule suits a GPU.
base:
  train:
    {epochs: 100, batch_size: 256, optimiser: muon, learning_rate: 3.0e-3, weight_decay: 0.05, projector: 128,
     family_rows: 200}
  porosity: {weight: 100}
  descriptors: {weight: 80}

moformer:
  train: &published
    epochs: 200
    batch_size: 64
    learning_rate: 5.0e-5
    head_learning_rate: 0.01
    schedule: constant
    optimiser: adam
    weight_decay: 1.0e-6
    clip: null
    head: [512, 256, 128, 64]
    loss: squared

cgcnn:
  train: {<<: *published, batch_size: 128, learning_rate: 0.01, head_learning_rate: null}
  pretrained: {learning_rate: 0.002}

# The paper has no such model. These sizes suit a GPU.
bondnet:
  model: {width: 256, layers: 6, dropout: 0.1}
  train: {epochs: 200, batch_size: 128, learning_rate: 1.5e-3, weight_decay: 0.1}

# Its default sizes are those of the original network. The schedule is ours.
cg2nn:
  train: {epochs: 40, batch_size: 96, learning_rate: 3.0e-3, weight_decay: 0.05, head: []}
