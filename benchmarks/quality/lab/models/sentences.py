"""Sentences that a language model wrote for this example. None is in both sets."""

from transformers import AutoTokenizer

CALIBRATION = """\
The ferry leaves at seven, unless the fog is too thick.
How do I reset the password on my router?
She planted three rows of beans behind the shed.
Prices rose by 4 percent in the last quarter.
The patient reported a mild headache after the second dose.
Turn left at the bakery and follow the river for two miles.
This jacket is warm, but the zip broke within a week.
The committee will publish its findings in March.
A heron stood in the shallows and waited.
Please send me the signed contract by Friday.
The compiler rejects the program because a type is missing.
They lost the final by a single goal in extra time.
"""

EVALUATION = """\
Where can I buy a train ticket to the airport?
The soup needs more salt and a little lemon.
My phone gets hot whenever I record a long video.
He has played the cello since he was nine.
Heavy snow closed the mountain pass overnight.
The library is open until eight on weekdays.
Interest on the loan is paid at the end of each month.
Bees find their way home by the position of the sun.
I would like to cancel my order and get a refund.
The bridge was finished in 1932 and widened forty years later.
Our meeting has moved to the small room on the third floor.
Is it safe to give a dog grapes?
The film is too long, though its last scene is wonderful.
Rinse the rice until the water runs clear.
The database stopped answering after its disk filled up.
Two of the witnesses disagreed about the colour of the car.
What time does the pharmacy close on Sundays?
The children built a dam of stones across the stream.
A comet's tail always points away from the sun.
The landlord has promised to mend the boiler tomorrow.
Thank you for the flowers; they are on the kitchen table.
The new law takes effect on the first of January.
She ran the marathon in just under four hours.
Back up your files before you install the update.
"""


def calibration():
    return tokenized(CALIBRATION)


def evaluation():
    return tokenized(EVALUATION)


def tokenized(text):
    """Each sentence alone, and runs of twelve that are cut to 128 tokens."""
    tokenizer = AutoTokenizer.from_pretrained("sentence-transformers/all-MiniLM-L6-v2")
    lines = text.splitlines()
    runs = [" ".join(lines[start : start + 12]) for start in range(0, len(lines), 12)]
    return [
        tokenizer(each, truncation=True, max_length=128, return_tensors="pt")
        for each in lines + runs
    ]
