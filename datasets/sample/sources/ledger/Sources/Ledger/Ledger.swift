import Money

public final class Entry {
    let amount: Amount
    let previous: Entry?

    init(_ amount: Amount, after previous: Entry?) {
        self.amount = amount
        self.previous = previous
    }
}

/// The local function captures `total`, and does not escape.
public func balance(upTo last: Entry, opening: Amount) -> Amount {
    var total = opening
    func add(_ entry: Entry) { total = total + entry.amount }
    var cursor: Entry? = last
    while let entry = cursor {
        add(entry)
        cursor = entry.previous
    }
    return total
}

/// The closure escapes, so `last` must stay in a box.
public func makeRecorder() -> (Amount) -> Entry {
    var last: Entry?
    return { amount in
        let entry = Entry(amount, after: last)
        last = entry
        return entry
    }
}
