# What a search tries first, in this order. An entry takes its kind's first start, unless it names another.
# A sweep of one kind takes that kind's settings. The first two entries always run to their end.
- {kind: pores-xgb}
- {kind: bondnet}
- {kind: pores-xgb, log: true}
- {kind: bondnet, log: true}
- {kind: fingerprint-xgb}
- {kind: bondnet, from: none}
- {kind: stoich-xgb}
- {kind: soap-xgb}
- {kind: cgcnn}
- {kind: moformer}
- {kind: cg2nn}
