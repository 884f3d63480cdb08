// Values whose deinit reads a field, held in variables that the memory passes can promote or split.

final class Node {
    let name: String
    init(_ name: String) { self.name = name }
    deinit { print("free", name) }
}

struct File: ~Copyable {
    var handle: Int
    var mode: Int
    deinit { print("close", handle, mode) }
}

struct Holder<Item: ~Copyable>: ~Copyable {
    var key: Int
    var item: Item

    init(key: Int, item: consuming Item) {
        self.key = key
        self.item = item
    }
}

struct Session: ~Copyable {
    var first: File
    var node: Node
    var second: File

    init(first: consuming File, node: Node, second: consuming File) {
        self.first = first
        self.node = node
        self.second = second
    }
}

enum Source: ~Copyable {
    case closed
    case number(Int)
    case file(File)
}

struct Entry {
    var node: Node?
    var key: Int
}

struct Span {
    let start: Int
    let end: Int

    init(start: Int, end: Int) {
        self.start = start
        self.end = end
    }

    init(length: Int) {
        self = Span(start: 0, end: length)
    }
}

func initializedLate(_ flag: Bool) -> Int {
    let bounds: (low: Int, high: Int)
    if flag {
        bounds = (1, 2)
    } else {
        bounds.low = 3
        bounds.high = 4
    }
    return bounds.high * 10 + bounds.low
}

func fieldWrittenBeforeAssignment() {
    var file = File(handle: 1, mode: 0)
    file.handle = 2
    file = File(handle: 3, mode: 0)
    file.mode = 4
}

func nested(_ again: Bool) {
    var holder = Holder(key: 0, item: Holder(key: 1, item: File(handle: 5, mode: 0)))
    holder.item.item.mode = 6
    if again {
        holder = Holder(key: 2, item: Holder(key: 3, item: File(handle: 7, mode: 0)))
    }
    print("key", holder.key)
}

func members() {
    let session = Session(first: File(handle: 8, mode: 0), node: Node("session"), second: File(handle: 9, mode: 0))
    print("open", session.second.handle)
}

func cases(_ rounds: Int) {
    var source = Source.closed
    var round = 0
    while round < rounds {
        source = round == 1 ? .number(round) : .file(File(handle: 10, mode: round))
        round += 1
    }
    _ = consume source
}

func merged(_ flag: Bool) -> Entry {
    var entry = Entry(node: nil, key: 0)
    if flag {
        entry = Entry(node: Node("merged"), key: 1)
    }
    entry.key += 10
    let before = entry
    entry.key = 20
    return before
}

func weakReferenceOutlivesLastUse() {
    var node = Node("first")
    node = Node("second")
    weak var watcher: Node?
    watcher = node
    print("watching", watcher?.name ?? "nothing")
}

fieldWrittenBeforeAssignment()
nested(false)
nested(true)
members()
cases(3)
print(merged(false).key)
print(merged(true).key)
weakReferenceOutlivesLastUse()
print(initializedLate(true), initializedLate(false), Span(length: 5).end)
