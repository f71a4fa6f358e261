"""Which of Telegram's updates are meant for the bot, and what they say."""

import re
from datetime import UTC, datetime

from telegram import CallbackQuery, MaybeInaccessibleMessage, Message, Update, User

from adapters.contract import Target
from adapters.inbound import Inbound, Upload

KINDS = ["message", "callback_query"]
COMMAND = re.compile(r"/(\w+)(?:@(\w+))?")
# An animation also fills in `document`, so it comes first.
FILES = {
    "animation": "video/mp4",
    "document": "application/octet-stream",
    "voice": "audio/ogg",
    "audio": "audio/mpeg",
    "video": "video/mp4",
    "video_note": "video/mp4",
    "sticker": "application/x-telegram-sticker",
}
NOT_FILES = ("venue", "location", "contact", "poll", "dice", "story", "checklist")


def read(update: Update, me: User) -> Inbound | None:
    if update.callback_query:
        return _press(update.callback_query, me)
    return _message(update.message, me) if update.message else None


def _press(query: CallbackQuery, me: User) -> Inbound | None:
    if not (query.data and query.message):
        return None
    chat = _place(query.message)
    return Inbound(
        key=f"{me.id}:press:{query.id}",
        command=True,
        text=query.data,
        user=str(query.from_user.id),
        user_name=query.from_user.full_name,
        chat=chat,
        answer_in=chat,
        direct=query.message.chat.type == "private",
        sent_at=datetime.now(UTC),  # Telegram does not say
    )


def _message(message: Message, me: User) -> Inbound | None:
    person = message.from_user
    if person is None or person.is_bot or message.sender_chat:
        return None
    text, uploads = message.text or message.caption or "", _uploads(message)
    if not (text or uploads):
        return None  # someone joined, a message was pinned, and the like
    direct = message.chat.type == "private"
    answered = message.reply_to_message
    if answered and answered.forum_topic_created:
        answered = None  # every message in a topic "replies" to the topic's creation

    if command := _command(message, text):
        if command[2] and command[2].lower() != (me.username or "").lower():
            return None
        text = command[1].lower() + text[command.end() :]
    else:
        text, mentions = re.subn(rf"(?<![\w/])@{me.username}\b[,:]? ?", "", text, flags=re.IGNORECASE | re.ASCII)
        to_me = answered and answered.from_user and answered.from_user.id == me.id
        if not (direct or mentions or to_me):
            return None
        if answered and not uploads and (answered.photo or answered.document):
            uploads = _uploads(answered)  # "what is in this picture?"

    chat = _place(message)
    return Inbound(
        # Update ids start afresh after a quiet week; a chat's message ids go on.
        key=f"{me.id}:{message.chat.id}:{message.message_id}",
        command=command is not None,
        text="" if message.forward_origin else text.strip(),
        user=str(person.id),
        user_name=person.full_name,
        chat=chat,
        answer_in=chat,
        direct=direct,
        sent_at=message.date,
        message_id=str(message.message_id),
        replied_to=str(answered.message_id) if answered else None,
        quoted=(answered.text or answered.caption) if answered else None,
        excerpt=message.quote.text if message.quote else None,
        forwarded=(message.text or message.caption) if message.forward_origin else None,
        uploads=uploads,
        album=message.media_group_id,
    )


def _command(message: Message, text: str) -> re.Match[str] | None:
    """A forwarded command is someone else's words, and is not obeyed."""
    marked = any(e.type == "bot_command" and e.offset == 0 for e in message.entities + message.caption_entities)
    return COMMAND.match(text) if marked and not message.forward_origin else None


def _place(message: MaybeInaccessibleMessage) -> Target:
    # Plain replies in a supergroup carry a thread id too, which cannot be posted to.
    topic = message.message_thread_id if isinstance(message, Message) and message.is_topic_message else None
    return Target("telegram", str(message.chat.id), str(topic) if topic else None)


def _uploads(message: Message) -> tuple[Upload, ...]:
    if message.photo:
        largest = max(message.photo, key=lambda size: size.width * size.height)
        return (Upload("photo.jpg", "image/jpeg", largest.file_size, largest.file_id),)
    for kind, usual_type in FILES.items():
        if file := getattr(message, kind):
            name = getattr(file, "file_name", None) or kind.replace("_", " ")
            return (Upload(name, getattr(file, "mime_type", None) or usual_type, file.file_size, file.file_id),)
    for kind in NOT_FILES:
        if getattr(message, kind):
            return (Upload(kind, f"application/x-telegram-{kind}", None, ""),)
    return ()
