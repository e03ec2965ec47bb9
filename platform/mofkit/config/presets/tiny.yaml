# Under a minute on 1,000 MOFs: for trying things out.
pretrain: {epochs: 3, batch_size: 32, learning_rate: 3.0e-3, projector: 64}
base:
  train: {epochs: 3, batch_size: 32, learning_rate: 6.0e-3, projector: 32, family_rows: 200}
  porosity: {weight: 25}
  descriptors: {weight: 20}

moformer:
  model: {width: 32, heads: 2, layers: 2, feedforward: 64, dropout: 0.0}
  train: &short {epochs: 15, batch_size: 32, learning_rate: 4.0e-3, head: [64]}

cgcnn:
  model: {atom_width: 16, convolutions: 2, embedding: 64, gaussian_step: 0.4}
  train: {<<: *short, learning_rate: 1.0e-2}

soap-xgb: &few_trees
  model: {epochs: 2, learning_rate: 0.1, depth: 5}
pores-xgb: *few_trees
stoich-xgb: *few_trees
fingerprint-xgb: *few_trees

bondnet:
  model: {width: 32, layers: 2, dropout: 0.0}
  train: {<<: *short, learning_rate: 6.0e-3}

cg2nn:
  model: {width: 32, convolutions: 2, words: 512, symmetry_scale: 1.0, counts: true}
  train: {<<: *short, learning_rate: 6.0e-3}
