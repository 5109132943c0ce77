# French motor policies (CASdatasets; Dutang and Charpentier). From OpenML, or set dataset.path=FILE.
name: fremtpl2_frequency
title: French motor claims, frequency
openml: 41214
targets: [ClaimNb]
inputs: [Area, VehPower, VehAge, DrivAge, BonusMalus, VehBrand, VehGas, Density, Region]
exposure: Exposure
loss: poisson
units:
  - {column: VehAge, unit: years}
  - {column: DrivAge, unit: years}
  - {column: Density, unit: 1/km²}
caps:
  - {column: ClaimNb, max: 4}
  - {column: Exposure, max: 1}
split: systematic  # the test rows are those whose zero-based position modulo 10 is 9
test_size: 0.1
