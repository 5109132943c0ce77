# French motor claims (CASdatasets; Dutang and Charpentier), each with its policy's rating factors.
# From OpenML, or set dataset.path to the claims (freMTPL2sev) and dataset.join.path to the policies.
name: fremtpl2_severity
title: French motor claims, severity
openml: 41215
join: {key: IDpol, openml: 41214}
targets: [ClaimAmount]
inputs: [Area, VehPower, VehAge, DrivAge, BonusMalus, VehBrand, VehGas, Density, Region]
loss: gamma
units:
  - {column: ClaimAmount, unit: €}
  - {column: VehAge, unit: years}
  - {column: DrivAge, unit: years}
  - {column: Density, unit: 1/km²}
group: [IDpol]
split: group  # a policy's claims stay on one side
test_size: 0.2
