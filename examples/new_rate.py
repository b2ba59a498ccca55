"""A new rate: the share of each group that is wrongly refused. It is searched and confirmed."""

import fairopt

MISSED = fairopt.Rate("missed", numerator=["fn"], title="share wrongly refused")


def search(people):
    return fairopt.FairSearch(gaps=[MISSED], n_trials=24, sensitive="sex", positive=">50K").fit(
        people, "income"
    )


if __name__ == "__main__":
    fair = search(fairopt.load_dataset("adult"))
    print(fair.front_[["lambda_missed", "val_accuracy", "val_missed", "val_missed_highest"]])
    print(fair.select(max_gap={"missed": 0.05}).card_text())
