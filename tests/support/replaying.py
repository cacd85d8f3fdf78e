"""Sessions with round sizes, for tests of replays. Their prices are those of claude-sonnet-4-5."""

from story import START, Story, usage

READ, WRITE, WRITE_1H, OUTPUT = 0.3e-6, 3.75e-6, 6e-6, 15e-6


def billed(read, write, hour=False, output=50):
    split = {"cache_creation": {"ephemeral_1h_input_tokens": write}} if hour else {}
    return usage(0, output, read, write, **split)


def turn(story, read, write, hour=False):
    """A prompt, and a reply that is billed so."""
    return (
        story.prompt("Go")
        .wait(1)
        .assistant({"type": "text", "text": "Ok"}, tokens=billed(read, write, hour))
    )


def growing(steps, tokens=10_000, at=START, **options):
    """A session that starts with 10,000 tokens, and reads a new file of that size in each step."""
    story = Story(live=False, at=at, **options).metered().prompt("Go")
    for number in range(steps):
        story.read(f"{number}.py", "word" * (tokens - 50))
    return story.reply()


def with_server(story, server="tracker", tokens=4_000):
    """The session starts with a server's instructions, of exactly that size."""
    text = "word " * tokens
    story.attach("mcp_instructions_delta", addedNames=[server], addedBlocks=[text])
    story._count("x" * 4 * tokens)
    return story


def short(at, server=None, **options):
    story = Story(live=False, at=at, **options).metered()
    story = with_server(story, server) if server else story
    return story.prompt("Go").bash("ls").bash("pwd").reply()
