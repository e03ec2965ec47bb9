# What a search tries first, in this order. An entry takes its kind's first start, unless it names another.
# A sweep of one kind takes that kind's settings. The first two entries always run to their end.
# The settings were chosen on the validation rows of the six few-label tasks and of `stability`.
- {kind: pores-xgb}
- {kind: gp}
- {kind: gp, log: true}
- {kind: bondnet}
- &shallow
  kind: pores-xgb
  model.depth: 4
  model.huber_width: 0.3
  model.column_share: 1.0
  model.split_share: 0.2
  model.row_share: 0.7
  model.l2: 3.0
  model.patience: 2
- {kind: gp, from: none, model.relevance_spread: 1.0, model.noise_spread: 1.4}
- {kind: gp, model.substructures: 5, model.relevance_spread: 0.3, model.noise_spread: 0.5}
- {kind: bondnet, from: none}
- {kind: bondnet, log: true}
- kind: pores-xgb
  model.depth: 3
  model.huber_width: 0.1
  model.column_share: 1.0
  model.split_share: 0.4
  model.row_share: 0.6
  model.min_child_weight: 0.5
  model.l2: 5.0
  model.learning_rate: 0.04
- {<<: *shallow, log: true}
- {kind: bondnet, from: none, log: true}
- {kind: fingerprint-xgb}
- {kind: moformer}
- {kind: cgcnn}
- {kind: soap-xgb}
- {kind: stoich-xgb}
- {kind: cg2nn}
