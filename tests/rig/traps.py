"""Notes, and the errors and prompts that they are about."""

from rig.sandbox import write

LOCK = {
    "title": "Terraform state stays locked after a cancelled apply",
    "symptom": "`terraform plan` stops with `Error acquiring the state lock: ConditionalCheckFailedException`.",
    "cause": "A cancelled CI job never releases its DynamoDB lock.",
    "resolution": "Run `terraform force-unlock LOCK_ID`.",
}
LOCK_ERROR = "Error: Error acquiring the state lock. ConditionalCheckFailedException: The conditional request failed"
LOCK_PROMPT = "terraform says it can't acquire the state lock since I cancelled the apply, what now?"
WATCHERS = {
    "title": "The dev server runs out of inotify watchers",
    "symptom": "Vite crashes at start with `ENOSPC: System limit for number of file watchers reached`.",
    "cause": "The disk is not full: fs.inotify.max_user_watches is too low.",
    "resolution": "Raise fs.inotify.max_user_watches with sysctl.",
}
WATCHERS_ERROR = "Error: ENOSPC: System limit for number of file watchers reached, watch '/srv/shop/src'"
OTHER_ERROR = "ModuleNotFoundError: No module named 'shop.billing'"


def markdown(title, symptom, cause="", resolution=""):
    return f"# {title}\n\n## Symptom\n\n{symptom}\n\n## Cause\n\n{cause}\n\n## Resolution\n\n{resolution}\n"


def save_note(box, name, note):
    return write(box.spotter_home / "notes" / f"{name}.md", markdown(**note))
