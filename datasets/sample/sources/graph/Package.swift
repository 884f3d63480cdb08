// swift-tools-version:5.9
import PackageDescription

let package = Package(
    name: "graph",
    targets: [.target(name: "Graph")]
)
