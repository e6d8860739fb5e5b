"""From a user's table and options to a `Dataset`, which is what every fit and test takes.

dataset      the data object
intake       `read_dataset`, which makes one; the other files are its steps
request      the user's options, matched with the table's names and values; `transposing`
nodes        which columns are variables; `identifiers` and `multiselect` recognise two other kinds
coding       which value of a variable is yes; `words` has the vocabularies
units        clusters and strata; `weights` has the rows' weights
side         the columns of groups, weights and covariates; `covariates` makes a design matrix
checks       what stops a misreading; `advice` words the messages
"""
