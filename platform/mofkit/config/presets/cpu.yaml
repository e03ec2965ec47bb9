# What two cores train on some 5,000 MOFs in 20 minutes or less. Settings left out keep their defaults.
pretrain: {epochs: 10, batch_size: 128, optimiser: muon, learning_rate: 3.0e-3}
base:
  train:
    {epochs: 16, batch_size: 96, optimiser: muon, learning_rate: 5.0e-3, weight_decay: 0.05, projector: 128,
     family_rows: 200}
  porosity: {weight: 100}
  descriptors: {weight: 80}

moformer:
  model: {width: 128, heads: 4, layers: 3, feedforward: 256, dropout: 0.1}
  train: {epochs: 30, batch_size: 48, optimiser: muon, learning_rate: 2.5e-3, weight_decay: 0.1, head: [128]}
  pretrained: {learning_rate: 2.0e-3, head_learning_rate: 3.0e-3}

cgcnn:
  model: {atom_width: 64, convolutions: 3, embedding: 256}
  train: {epochs: 30, batch_size: 48, optimiser: muon, learning_rate: 6.0e-3, weight_decay: 0.1, head: [128]}
  pretrained: {learning_rate: 5.0e-3}

bondnet:
  model: {width: 96, layers: 4}
  train: {epochs: 40, batch_size: 64, optimiser: muon, learning_rate: 5.0e-3, weight_decay: 0.1, head: [64]}
  pretrained: {warm_up: 0.1, head_learning_rate: 5.0e-3}

cg2nn:
  model: {width: 256, convolutions: 1, counts: true, dropout: 0.2, input_dropout: 0.3}
  train:
    {epochs: 24, batch_size: 96, optimiser: muon, learning_rate: 5.0e-3, weight_decay: 0.5, head: [256],
     label_smoothing: 0.03}

# For 250 training rows or fewer. Up to 4,000 rows, each setting lies between its value here and that above.
few_rows:
  bondnet:
    train: {epochs: 50, keep: ends}
    pretrained: {warm_up: 0.4, learning_rate: 1.0e-2, head_learning_rate: 3.0e-3}
