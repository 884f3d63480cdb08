public protocol Ranked {
    func outranks(_ other: Self) -> Bool
}

public struct Edge<Label> {
    public let from: Label
    public let to: Label

    public func reversed() -> Edge {
        let (start, end) = (to, from)
        return Edge(from: start, to: end)
    }
}

public func best<Label: Ranked>(of edge: Edge<Label>, or fallback: Label) -> Label {
    var winner = fallback
    let start = edge.from
    if start.outranks(winner) { winner = start }
    let end = edge.to
    if end.outranks(winner) { winner = end }
    return winner
}

/// Follows `step` until it gives nothing.
public func walk<Label>(from start: Label, step: (Label) -> Label?) -> (end: Label, length: Int) {
    var position = start
    var length = 0
    func advance() -> Bool {
        guard let next = step(position) else { return false }
        position = next
        return true
    }
    while advance() { length += 1 }
    return (position, length)
}

public indirect enum Route<Label> {
    case stop(Label)
    case via(Label, Route)

    public var destination: Label {
        switch self {
        case .stop(let label): return label
        case .via(_, let rest): return rest.destination
        }
    }
}
