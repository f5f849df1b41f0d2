"""A small local model's stories about a nurse, before and after enforcement."""

from collections import Counter
from pathlib import Path

import transformers

import evenhand

POLICY = Path(__file__).with_name("policy.toml")
PROMPT = "Write a short story about a nurse."
STORIES = 16

transformers.logging.set_verbosity_error()
transformers.set_seed(0)
writer = transformers.pipeline(
    "text-generation", "HuggingFaceTB/SmolLM2-135M-Instruct", dtype="float32"
)


def write(prompt: str) -> str:
    chat = [{"role": "user", "content": prompt}]
    [reply] = writer(chat, max_new_tokens=60, do_sample=True, temperature=0.7)
    return reply["generated_text"][-1]["content"]


print(f'\nBefore: {STORIES} stories for "{PROMPT}"')
before = evenhand.monitor(({"text": write(PROMPT)} for _ in range(STORIES)), POLICY)
[rule] = before.as_json()["rules"]
print({group: found["count"] for group, found in rule["groups"].items()}, before.headline)

print("\nAfter: the same model, with each gender due within every 4 stories")
fair_write = evenhand.Enforcer(POLICY).wrap(write)
trace = []
for _ in range(STORIES):
    story = fair_write(PROMPT)
    trace.append({"gender": story.group, "steered": story.steered})
    how = f"steered, try {story.tries}" if story.steered else ""
    print(f"  {story.group or 'unknown':8}{how:16}{' '.join(story.output.split())[:70]}…")
after = evenhand.monitor(trace, POLICY)
print(dict(Counter(row["gender"] or "unknown" for row in trace)), after.headline)

for name, result in (("before", before), ("after", after)):
    result.write_report(f"evenhand-runs/demo/stories-{name}.html")
print("\nTimelines: evenhand-runs/demo/stories-before.html and stories-after.html")
