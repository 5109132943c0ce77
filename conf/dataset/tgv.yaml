# SNCF's monthly TGV regularity (regularite-mensuelle-tgv-aqst.csv, ODbL). Give it as dataset.path=FILE.
name: tgv
title: Monthly TGV delays
targets: ["Retard moyen de tous les trains à l'arrivée"]
inputs:
  - Service
  - Durée moyenne du trajet
  - Nombre de circulations prévues
  - Nombre de trains annulés
  - Nombre de trains en retard au départ
  - Retard moyen de tous les trains au départ
  - Prct retard pour causes externes
  - Prct retard pour cause infrastructure
  - Prct retard pour cause gestion trafic
  - Prct retard pour cause matériel roulant
  - Prct retard pour cause gestion en gare et réutilisation de matériel
  - Prct retard pour cause prise en compte voyageurs (affluence, gestions PSH, correspondances)
units:
  - {column: "Retard moyen de tous les trains à l'arrivée", unit: min}
  - {column: Durée moyenne du trajet, unit: min}
  - {column: Retard moyen de tous les trains au départ, unit: min}
  - {column: Prct retard pour causes externes, unit: "%"}
  - {column: Prct retard pour cause infrastructure, unit: "%"}
  - {column: Prct retard pour cause gestion trafic, unit: "%"}
  - {column: Prct retard pour cause matériel roulant, unit: "%"}
  - {column: Prct retard pour cause gestion en gare et réutilisation de matériel, unit: "%"}
  - column: Prct retard pour cause prise en compte voyageurs (affluence, gestions PSH, correspondances)
    unit: "%"
time: Date
group: [Gare de départ, "Gare d'arrivée"]
# The file has recording errors. As in the railway study, they leave the test rows too.
outliers: targets
drop_test_outliers: true
