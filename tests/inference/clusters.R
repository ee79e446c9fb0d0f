# Prints the numbers in test_clusters.py. Run it from the repository's root (clubSandwich 0.5.8).
library(clubSandwich)
d <- read.csv("tests/fixtures/clustered.csv")
show <- function(name, model) {
  covariance <- vcovCR(model, d$g, "CR2")
  each <- coef_test(model, covariance, coefs = c("a", "b"))
  both <- Wald_test(model, constrain_zero(c("a", "b")), covariance, test = "HTZ")
  figures <- c(each$SE, each$df, both$Fstat, both$df_denom, both$p_val)
  cat(sprintf('"%s": [%s],\n', name, paste(signif(figures, 7), collapse = ", ")))
}
exact <- glm.control(1e-14)
show("plain", lm(y ~ a + b + treated, d))
show("weights", lm(y ~ a + b + treated, d, weights = w))
show("fixed effects", lm(y ~ a + b + factor(g), d))
show("weights and fixed effects", lm(y ~ a + b + factor(g), d, weights = w))
for (case in list(c("poisson", "count"), c("binomial", "event"))) {
  model <- glm(reformulate(c("a", "b", "treated"), case[2]), case[1], d, control = exact)
  show(case[1], model)
  # The last step of the fit, as a regression with errors of equal variance.
  z <- (model$linear.predictors + model$residuals) * sqrt(model$weights)
  columns <- data.frame(model.matrix(model) * sqrt(model$weights))
  show(paste(case[1], "whitened"), lm(z ~ . - 1, columns))
}
