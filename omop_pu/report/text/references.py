"""The works that a methods paragraph can cite."""

# By the words with which the paragraph cites each.
WORKS = {
    "Begg and Greenes": "Begg and Greenes (1983). Assessment of diagnostic tests when disease "
    "verification is subject to selection bias. Biometrics 39.",
    "Bekker and Davis": "Bekker and Davis (2018). Estimating the class prior in positive and "
    "unlabeled data through decision tree induction. AAAI.",
    "Chen and Guestrin": "Chen and Guestrin (2016). XGBoost: a scalable tree boosting system. KDD.",
    "Elkan and Noto": "Elkan and Noto (2008). Learning classifiers from only positive and "
    "unlabeled data. KDD.",
    "Garg and others": "Garg and others (2021). Mixture proportion estimation and PU learning: a "
    "modern approach. NeurIPS.",
    "Ivanov, 2020": "Ivanov (2020). DEDPUL: difference-of-estimated-densities-based "
    "positive-unlabeled learning. ICMLA.",
    "Kumar and Lambert": "Kumar and Lambert (2024). Positive unlabeled learning selected not at "
    "random (PULSNAR). PeerJ Computer Science 10:e2451.",
    "Kumar, Schneider": "Kumar, Schneider, Moomtaheen and others with Lambert. Evaluating the "
    "Quality of Positive Unlabeled Learning Methods if Unlabeled Instances Cannot be Validated.",
    "Ramaswamy": "Ramaswamy, Scott and Tewari (2016). Mixture proportion estimation via kernel "
    "embedding of distributions. ICML.",
    "Rocchetti": "Rocchetti, Bunge and Böhning (2011). Population size estimation based upon "
    "ratios of recapture probabilities. Annals of Applied Statistics 5.",
    "Rogan and Gladen": "Rogan and Gladen (1978). Estimating prevalence from the results of a "
    "screening test. American Journal of Epidemiology 107.",
    "Scott, 2015": "Scott (2015). A rate of convergence for mixture proportion estimation, with "
    "application to learning from noisy labels. AISTATS.",
}
